# Copernicus Marine. The newest version of each dataset is used, and recorded in the cube.
datasets:
  glorys:
    title: GLORYS12 global ocean physics reanalysis
    service: copernicus_marine
    id: {month: cmems_mod_glo_phy_my_0.083deg_P1M-m, day: cmems_mod_glo_phy_my_0.083deg_P1D-m}
    resolution: 1/12
    start: 1993
    settles: 0
    licence: &licence Copernicus Marine Service licence; free, with credit
    citation: E.U. Copernicus Marine Service Information, GLOBAL_MULTIYEAR_PHY_001_030 (GLORYS12).
    variables:
      temperature: {name: thetao, units: degrees_C, levels: 50, about: potential temperature}
      salinity: {name: so, units: 1e-3, levels: 50}
      eastward_current: {name: uo, units: m s-1, levels: 50}
      northward_current: {name: vo, units: m s-1, levels: 50}
      ssh: {name: zos, units: m}
      mld: {name: mlotst, units: m, about: mixed-layer depth at a density step of 0.01 kg m-3}
      bottom_temperature: {name: bottomT, units: degrees_C, about: temperature at the sea floor}
    presets: &surface
      sst: {variable: temperature, depth: 0}
      sss: {variable: salinity, depth: 0}
      heat_content: {derive: heat_content}

  glorys_bathymetry:
    title: The sea floor of GLORYS12
    service: copernicus_marine
    id: {static: cmems_mod_glo_phy_my_0.083deg_static}
    part: bathy
    resolution: 1/12
    licence: *licence
    citation: E.U. Copernicus Marine Service Information, GLOBAL_MULTIYEAR_PHY_001_030 (GLORYS12).
    variables:
      sea_floor_depth: {name: deptho, units: m}

  biogeochemistry:
    title: Global ocean biogeochemistry hindcast
    service: copernicus_marine
    id: {month: &bgc cmems_mod_glo_bgc_my_0.25deg_P1M-m, day: cmems_mod_glo_bgc_my_0.25deg_P1D-m}
    resolution: 0.25
    levels: 75
    start: 1993
    settles: 0
    licence: *licence
    citation: E.U. Copernicus Marine Service Information, GLOBAL_MULTIYEAR_BGC_001_029.
    variables:
      chlorophyll: {name: chl, units: mg m-3}
      oxygen: {name: o2, units: mmol m-3}
      nitrate: {name: no3, units: mmol m-3}
      phosphate: {name: po4, units: mmol m-3}
      silicate: {name: si, units: mmol m-3}
      production_by_volume: {name: nppv, units: mg m-3 day-1, about: net primary production of carbon in a cubic metre}
      ph: {name: ph, units: "1", id: {month: *bgc}}
      pco2: {name: spco2, units: Pa, levels: 1, id: {month: *bgc}}
      iron: {name: fe, units: mmol m-3, id: {month: *bgc}}
      phytoplankton: {name: phyc, units: mmol m-3, about: phytoplankton carbon, id: {month: *bgc}}

  sea_level:
    title: DUACS sea level and geostrophic currents from all altimeters
    service: copernicus_marine
    id:
      month: cmems_obs-sl_glo_phy-ssh_my_allsat-l4-duacs-0.125deg_P1M-m
      day: &duacs cmems_obs-sl_glo_phy-ssh_my_allsat-l4-duacs-0.125deg_P1D
    resolution: 0.125
    start: 1993
    settles: 0
    gaps: true  # under sea ice
    licence: *licence
    citation: E.U. Copernicus Marine Service Information, SEALEVEL_GLO_PHY_L4_MY_008_047.
    variables:
      sla: {name: sla, units: m}
      ssh: {name: adt, units: m, id: {day: *duacs}, about: absolute dynamic topography}
      eastward_current: {name: ugos, units: m/s, id: {day: *duacs}, about: eastward geostrophic current}
      northward_current: {name: vgos, units: m/s, id: {day: *duacs}, about: northward geostrophic current}
      eastward_anomaly: {name: ugosa, units: m/s, id: {day: *duacs}, about: anomaly of the eastward current}
      northward_anomaly: {name: vgosa, units: m/s, id: {day: *duacs}, about: anomaly of the northward current}
    presets:
      eke: {variable: [eastward_anomaly, northward_anomaly], derive: kinetic_energy}

  c3s_sea_level:
    title: C3S sea level from two altimeters at a time, for long-term change
    service: copernicus_marine
    id:
      month: c3s_obs-sl_glo_phy-ssh_my_twosat-l4-duacs-0.25deg_P1M-m
      day: c3s_obs-sl_glo_phy-ssh_my_twosat-l4-duacs-0.25deg_P1D
    resolution: 0.25
    start: 1993
    settles: 0
    gaps: true
    licence: *licence
    citation: E.U. Copernicus Marine Service Information, SEALEVEL_GLO_PHY_CLIMATE_L4_MY_008_057.
    variables:
      sla: {name: sla, units: m}

  ocean_colour:
    title: GlobColour chlorophyll and primary production from satellites
    service: copernicus_marine
    id:
      month: cmems_obs-oc_glo_bgc-plankton_my_l4-multi-4km_P1M
      day: cmems_obs-oc_glo_bgc-plankton_my_l4-gapfree-multi-4km_P1D
    resolution: 1/24
    start: 1997-09
    gaps: true
    licence: *licence
    citation: E.U. Copernicus Marine Service Information, OCEANCOLOUR_GLO_BGC_L4_MY_009_104.
    variables:
      chlorophyll: {name: CHL, units: milligram m-3}
      productivity: {name: PP, units: mg m-2 day-1, id: {month: cmems_obs-oc_glo_bgc-pp_my_l4-multi-4km_P1M}}

  sst_cci:
    title: ESA CCI sea surface temperature from satellites
    service: copernicus_marine
    id: {day: ESACCI-GLO-SST-L4-REP-OBS-SST}
    resolution: 0.05
    start: 1981-09
    settles: 0
    licence: *licence
    citation: &cci E.U. Copernicus Marine Service Information, SST_GLO_SST_L4_REP_OBSERVATIONS_010_024.
    variables: &analysed
      sst: {name: analysed_sst, units: kelvin}

  sst_c3s:
    title: C3S sea surface temperature, which continues ESA CCI's
    service: copernicus_marine
    id: {day: C3S-GLO-SST-L4-REP-OBS-SST}
    resolution: 0.05
    settles: 0
    licence: *licence
    citation: *cci
    variables: *analysed

  ostia:
    title: OSTIA foundation sea surface temperature, reprocessed
    service: copernicus_marine
    id: {day: METOFFICE-GLO-SST-L4-REP-OBS-SST}
    resolution: 0.05
    start: 1981-10
    settles: 0
    licence: *licence
    citation: E.U. Copernicus Marine Service Information, SST_GLO_SST_L4_REP_OBSERVATIONS_010_011.
    variables: *analysed

  ostia_recent:
    title: OSTIA foundation sea surface temperature, in near real time
    service: copernicus_marine
    id: {day: METOFFICE-GLO-SST-L4-NRT-OBS-SST-V2}
    resolution: 0.05
    settles: 10
    licence: *licence
    citation: E.U. Copernicus Marine Service Information, SST_GLO_SST_L4_NRT_OBSERVATIONS_010_001.
    variables: *analysed

  surface_carbon:
    title: Surface ocean carbon reconstructed from observations
    service: copernicus_marine
    id: {month: cmems_obs-mob_glo_bgc-car_my_irr-i}
    resolution: 0.25
    start: 1985
    settles: 0
    gaps: true
    licence: *licence
    citation: E.U. Copernicus Marine Service Information, MULTIOBS_GLO_BGC_CARBON_SURFACE_MYNRT_015_008.
    variables:
      pco2: {name: spco2, units: micro atm}
      ph: {name: ph, units: "1", options: {units: "1"}}
      alkalinity: {name: talk, units: micro mol kg-1, about: total alkalinity}
      inorganic_carbon: {name: tco2, units: micro mol kg-1, about: dissolved inorganic carbon}
      aragonite_saturation: {name: omega_ar, units: "1"}

  physics_forecast:
    title: Global ocean physics analysis and ten-day forecast
    service: copernicus_marine
    id: {month: cmems_mod_glo_phy_anfc_0.083deg_P1M-m, day: cmems_mod_glo_phy_anfc_0.083deg_P1D-m}
    resolution: 1/12
    settles: 45
    licence: *licence
    citation: E.U. Copernicus Marine Service Information, GLOBAL_ANALYSISFORECAST_PHY_001_024.
    variables:
      temperature:
        {name: thetao, units: degrees_C, levels: 50,
         id: {month: cmems_mod_glo_phy-thetao_anfc_0.083deg_P1M-m, day: cmems_mod_glo_phy-thetao_anfc_0.083deg_P1D-m}}
      salinity:
        {name: so, units: 1e-3, levels: 50,
         id: {month: cmems_mod_glo_phy-so_anfc_0.083deg_P1M-m, day: cmems_mod_glo_phy-so_anfc_0.083deg_P1D-m}}
      eastward_current:
        {name: uo, units: m s-1, levels: 50,
         id: &currents {month: cmems_mod_glo_phy-cur_anfc_0.083deg_P1M-m, day: cmems_mod_glo_phy-cur_anfc_0.083deg_P1D-m}}
      northward_current: {name: vo, units: m s-1, levels: 50, id: *currents}
      ssh: {name: zos, units: m}
      mld: {name: mlotst, units: m}
      bottom_temperature: {name: tob, units: degrees_C, about: temperature at the sea floor}
    presets: *surface

  biogeochemistry_forecast:
    title: Global ocean biogeochemistry analysis and ten-day forecast
    service: copernicus_marine
    id: {month: cmems_mod_glo_bgc-pft_anfc_0.25deg_P1M-m, day: cmems_mod_glo_bgc-pft_anfc_0.25deg_P1D-m}
    resolution: 0.25
    levels: 50
    settles: 45
    licence: *licence
    citation: E.U. Copernicus Marine Service Information, GLOBAL_ANALYSISFORECAST_BGC_001_028.
    variables:
      chlorophyll: {name: chl, units: mg m-3}
      oxygen:
        {name: o2, units: mmol m-3,
         id: &bio {month: cmems_mod_glo_bgc-bio_anfc_0.25deg_P1M-m, day: cmems_mod_glo_bgc-bio_anfc_0.25deg_P1D-m}}
      production_by_volume:
        {name: nppv, units: mg m-3 day-1, about: net primary production of carbon in a cubic metre, id: *bio}
      nitrate:
        {name: no3, units: mmol m-3,
         id: &nutrients {month: cmems_mod_glo_bgc-nut_anfc_0.25deg_P1M-m, day: cmems_mod_glo_bgc-nut_anfc_0.25deg_P1D-m}}
      phosphate: {name: po4, units: mmol m-3, id: *nutrients}
      ph:
        {name: ph, units: "1",
         id: {month: cmems_mod_glo_bgc-car_anfc_0.25deg_P1M-m, day: cmems_mod_glo_bgc-car_anfc_0.25deg_P1D-m}}
      pco2:
        {name: spco2, units: Pa, levels: 1,
         id: {month: cmems_mod_glo_bgc-co2_anfc_0.25deg_P1M-m, day: cmems_mod_glo_bgc-co2_anfc_0.25deg_P1D-m}}
