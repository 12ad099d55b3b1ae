# Datasets that need no account.
datasets:
  oisst:
    title: NOAA OISST 2.1 sea surface temperature
    service: opendap
    id:
      month: https://psl.noaa.gov/thredds/dodsC/Datasets/noaa.oisst.v2.highres/sst.mon.mean.nc
      day: "https://psl.noaa.gov/thredds/dodsC/Datasets/noaa.oisst.v2.highres/sst.day.mean.{year}.nc"
    resolution: 0.25
    start: 1981-09
    settles: 30
    licence: &noaa A work of the US government; free to use
    citation: &oisst NOAA OISST 2.1. Huang, B. et al. (2021), J. Climate 34, 2923-2939.
    variables: &sst
      sst: {name: sst, units: degC}

  oisst_erddap:
    title: NOAA OISST 2.1 sea surface temperature, from CoastWatch
    service: erddap
    id: {day: https://coastwatch.pfeg.noaa.gov/erddap/griddap/ncdcOisst21Agg_LonPM180}
    resolution: 0.25
    start: 1981-09
    settles: 30
    licence: *noaa
    citation: *oisst
    variables: *sst

  ersst:
    title: NOAA ERSST 5 sea surface temperature, reconstructed from 1854
    service: url
    id: {month: https://downloads.psl.noaa.gov/Datasets/noaa.ersst.v5/sst.mnmean.nc}
    resolution: 2
    start: 1854
    file_mb: 150
    licence: *noaa
    citation: NOAA ERSST 5. Huang, B. et al. (2017), J. Climate 30, 8179-8205.
    options: {valid_range: ignore}
    variables: *sst
    presets:
      nino34: {variable: sst, derive: [{box_mean: [-170, -120, -5, 5]}, {anomaly: [1991, 2020]}]}
      nino12: {variable: sst, derive: [{box_mean: [-90, -80, -10, 0]}, {anomaly: [1991, 2020]}]}

  godas:
    title: NCEP GODAS ocean reanalysis
    service: opendap
    id: {month: "https://psl.noaa.gov/thredds/dodsC/Datasets/godas/{name}.{year}.nc"}
    resolution: 0.6  # a third of a degree by one
    start: 1980
    licence: *noaa
    citation: NCEP Global Ocean Data Assimilation System, provided by the NOAA Physical Sciences Laboratory.
    variables:
      temperature: {name: pottmp, units: K, levels: 40, about: potential temperature}
      salinity: {name: salt, units: kg/kg, levels: 40}
      eastward_current: {name: ucur, units: m/s, levels: 40}
      northward_current: {name: vcur, units: m/s, levels: 40}
      ssh: {name: sshg, units: m}
      mld: {name: dbss_obml, units: m}
    presets: &surface
      sst: {variable: temperature, depth: 0}
      sss: {variable: salinity, depth: 0}

  woa:
    title: NOAA World Ocean Atlas 2023, by month or, to full depth, for the year
    service: opendap
    id:
      climatology: "https://www.ncei.noaa.gov/thredds-ocean/dodsC/woa23/DATA/{name}{month}_01.nc"
      static: "https://www.ncei.noaa.gov/thredds-ocean/dodsC/woa23/DATA/{name}00_01.nc"
    resolution: 1
    levels: 57
    licence: *noaa
    citation: World Ocean Atlas 2023, NOAA National Centers for Environmental Information.
    variables:
      temperature: {name: t_an, request: temperature/netcdf/decav/1.00/woa23_decav_t, units: degrees_celsius}
      salinity: {name: s_an, request: salinity/netcdf/decav/1.00/woa23_decav_s, units: 1e-3}
      oxygen: {name: o_an, request: oxygen/netcdf/all/1.00/woa23_all_o, units: micromoles_per_kilogram}
      nitrate: {name: n_an, request: nitrate/netcdf/all/1.00/woa23_all_n, units: micromoles_per_kilogram}
      phosphate: {name: p_an, request: phosphate/netcdf/all/1.00/woa23_all_p, units: micromoles_per_kilogram}
    presets: *surface

  oceansoda:
    title: OceanSODA-ETHZ surface carbonate system
    service: url
    id: {month: https://www.ncei.noaa.gov/data/oceans/ncei/ocads/data/0220059/OceanSODA_ETHZ-v2025.OCADS.01-1982-2024.nc}
    resolution: 1
    start: 1982
    end: 2024
    settles: 0
    gaps: true
    licence: See NCEI accession 0220059
    citation: OceanSODA-ETHZ. Gregor, L. and Gruber, N. (2021), Earth Syst. Sci. Data 13, 777-808.
    variables:
      pco2: {name: spco2, units: uatm}
      ph: {name: ph_total, units: "1", options: {units: "1"}}
      alkalinity: {name: talk, units: umol/kg, about: total alkalinity}
      inorganic_carbon: {name: dic, units: umol/kg, about: dissolved inorganic carbon}

  osu:
    title: Ocean Productivity maps from MODIS, by Oregon State University
    service: url
    id: {month: "https://orca.science.oregonstate.edu/data/1x2/monthly/{name}.{year}{day_of_year}.hdf.gz"}
    resolution: 1/6
    start: 2002-07
    settles: 0
    gaps: true
    file_mb: 5
    licence: Free, with credit to the site and to the model's authors
    citation: Ocean Productivity, Oregon State University. VGPM after Behrenfeld, M. J. and Falkowski, P. G. (1997), Limnol. Oceanogr. 42, 1-20.
    variables:
      productivity: {name: npp, request: vgpm.r2022.m.chl.m.sst/hdf/vgpm, units: mg C m-2 day-1, about: net primary production by VGPM}
      productivity_cbpm: {name: npp, request: cbpm2.modis.r2022/hdf/cbpm, units: mg C m-2 day-1, about: net primary production by CbPM}
      productivity_cafe: {name: npp, request: cafe.modis.r2022/hdf/cafe, units: mg C m-2 day-1, about: net primary production by CAFE}
      chlorophyll: {name: chl, request: chl.modis.r2022/hdf/chl, units: mg m-3}
      mld: {name: mld, request: mld030.hycom/hdf/mld, units: m, about: mixed-layer depth from HYCOM at 0.03 kg m-3}

  modis:
    title: MODIS-Aqua chlorophyll, from CoastWatch
    service: erddap
    id: {month: https://coastwatch.pfeg.noaa.gov/erddap/griddap/erdMH1chlamday_R2022SQ}
    resolution: 1/24
    start: 2002-07
    gaps: true
    licence: *noaa
    citation: MODIS-Aqua chlorophyll, reprocessing 2022, NASA Ocean Biology Processing Group; served by NOAA CoastWatch.
    variables:
      chlorophyll: {name: chlor_a, units: mg m-3}

  occci:
    title: ESA Ocean Colour CCI 6 chlorophyll, from OceanWatch
    service: erddap
    id: {month: https://oceanwatch.pifsc.noaa.gov/erddap/griddap/esa-cci-chla-monthly-v6-0}
    resolution: 1/24
    start: 1997-09
    gaps: true
    licence: ESA CCI data policy; free, with credit
    citation: ESA Ocean Colour CCI, version 6. Sathyendranath, S. et al. (2019), Sensors 19, 4285.
    variables:
      chlorophyll: {name: chlor_a, units: mg m-3}

  etopo:
    title: NOAA ETOPO 2022 relief
    service: url
    id: {static: https://www.ngdc.noaa.gov/thredds/fileServer/global/ETOPO2022/60s/60s_surface_elev_netcdf/ETOPO_2022_v1_60s_N90W180_surface.nc}
    resolution: 1/60
    file_mb: 480
    licence: *noaa
    citation: ETOPO 2022 Global Relief Model, NOAA National Centers for Environmental Information.
    variables:
      elevation: {name: z, units: m}
    presets: &relief
      sea_floor_depth: {variable: elevation, derive: sea_floor_depth}
      distance_to_shelf_break: {variable: elevation, derive: distance_to_shelf_break}

  etopo1:
    title: NOAA ETOPO1 relief, from CoastWatch; only the box is downloaded
    service: erddap
    id: {static: https://coastwatch.pfeg.noaa.gov/erddap/griddap/etopo180}
    resolution: 1/60
    licence: *noaa
    citation: ETOPO1 Global Relief Model, NOAA National Geophysical Data Center.
    variables:
      elevation: {name: altitude, units: m}
    presets: *relief

  gebco:
    title: GEBCO 2026 relief, for small areas
    service: opendap
    id: {static: https://dap.ceda.ac.uk/thredds/dodsC/bodc/gebco/global/gebco_2026/ice_surface_elevation/netcdf/GEBCO_2026.nc}
    resolution: 1/240
    licence: Public domain, with credit; not for navigation
    citation: GEBCO 2026 Grid, GEBCO Compilation Group.
    variables:
      elevation: {name: elevation, units: m}
    presets: *relief

  cmip6:
    title: CMIP6 climate models, from Pangeo's zarr stores
    service: cmip6
    id: {month: https://storage.googleapis.com/cmip6/cmip6-zarr-consolidated-stores.csv}
    resolution: 1
    start: 1850
    settles: 0
    licence: Each model's own, mostly CC BY 4.0; see the CMIP6 terms of use
    citation: CMIP6. Eyring, V. et al. (2016), Geosci. Model Dev. 9, 1937-1958. Cite the model too.
    variables:
      sst: {name: tos, units: degC}
      sss: {name: sos, units: "0.001"}
      temperature: {name: thetao, units: degC, levels: 50, about: potential temperature}
      salinity: {name: so, units: "0.001", levels: 50}
      oxygen: {name: o2, units: mol m-3, levels: 50}
      oxygen_minimum: {name: o2min, units: mol m-3, about: oxygen at its shallowest minimum, options: {quantity: oxygen}}
      oxygen_minimum_depth: {name: zo2min, units: m, about: depth of the shallowest oxygen minimum}
      nitrate: {name: no3, units: mol m-3, levels: 50}
      chlorophyll: {name: chlos, units: kg m-3, about: chlorophyll at the surface}
      productivity: {name: intpp, units: mol m-2 s-1}
      mld: {name: mlotst, units: m, about: mixed-layer depth at a density step of 0.03 kg m-3}
      ssh: {name: zos, units: m}
      pco2: {name: spco2, units: Pa}

  oni:
    title: Oceanic Niño Index of ENSO, a centred mean of three months
    service: url
    id: {month: https://psl.noaa.gov/data/correlation/oni.data}
    is_index: true
    start: 1950
    settles: 120
    file_mb: 0.01
    licence: *noaa
    citation: Oceanic Niño Index, NOAA Climate Prediction Center; provided by the NOAA Physical Sciences Laboratory.
    options: {units: degC, quantity: other}
    variables:
      oni: {name: oni, units: degC, about: Oceanic Niño Index}

  pdo:
    title: Pacific Decadal Oscillation index, from ERSST 5
    service: url
    id: {month: https://www.ncei.noaa.gov/pub/data/cmb/ersst/v5/index/ersst.v5.pdo.dat}
    is_index: true
    start: 1854
    file_mb: 0.02
    licence: *noaa
    citation: Pacific Decadal Oscillation index, NOAA National Centers for Environmental Information.
    options: {units: "1"}
    variables:
      pdo: {name: pdo, units: "1", about: Pacific Decadal Oscillation index}
