datasets:
  argo:
    title: Argo float profiles, averaged in each cell with a count and an error
    service: argo
    id: {day: https://data-argo.ifremer.fr}
    levels: 100
    start: 1997-07
    settles: 30
    licence: Free and unrestricted, with credit
    citation: Argo float data, collected and made freely available by the International Argo Program (doi:10.17882/42182).
    variables:
      temperature: {name: TEMP, units: degree_Celsius, about: temperature in situ}
      salinity: {name: PSAL, units: psu}
      oxygen: {name: DOXY, units: micromole/kg}
    presets: &surface
      sst: {variable: temperature, depth: 0}
      sss: {variable: salinity, depth: 0}

  boa:
    title: BOA-Argo gridded temperature and salinity
    service: url
    id: {month: "ftp://data.argo.org.cn/pub/ARGO/BOA_Argo/NetCDF/BOA_Argo_{year}_{month}.nc"}
    resolution: 1
    levels: 58
    start: 2004
    settles: 0
    file_mb: 30
    licence: Free, with credit to the China Argo Real-time Data Center
    citation: BOA-Argo. Li, H. et al. (2017), J. Geophys. Res. Oceans 122, 866-889.
    variables:
      temperature: {name: temp, units: degC, about: temperature in situ}
      salinity: {name: salt, units: psu}
    presets: *surface

  roemmich_gilson:
    title: Roemmich-Gilson gridded Argo temperature and salinity
    service: url
    id: {month: "https://sio-argo.ucsd.edu/RG/RG_ArgoClim_{year}{month}_2019.nc.gz"}
    base: {id: "https://sio-argo.ucsd.edu/RG/RG_ArgoClim_{name}_2019.nc.gz", end: 2018, file_mb: 663}
    resolution: 1
    levels: 58
    start: 2004
    settles: 0
    file_mb: 6
    licence: Free, with credit
    citation: Roemmich, D. and Gilson, J. (2009), Prog. Oceanogr. 82, 81-100.
    variables:
      temperature: {name: temperature, request: Temperature, units: degC, about: temperature in situ}
      salinity: {name: salinity, request: Salinity, units: psu}
    presets: *surface
