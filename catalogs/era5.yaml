datasets:
  era5:
    title: ERA5 atmospheric reanalysis at the surface
    service: cds
    id: {month: &monthly reanalysis-era5-single-levels-monthly-means, hour: reanalysis-era5-single-levels}
    resolution: 0.25
    start: 1940
    settles: 100  # until the final release replaces the preliminary one
    licence: The licence on the dataset's page at the Climate Data Store, accepted there once
    citation: ERA5. Hersbach, H. et al. (2020), Q. J. R. Meteorol. Soc. 146, 1999-2049; Copernicus Climate Change Service.
    variables:
      precipitation: {name: tp, request: total_precipitation, units: m, accumulated: true}
      sst: {name: sst, request: sea_surface_temperature, units: K}
      air_temperature: {name: t2m, request: 2m_temperature, units: K}
      eastward_wind: {name: u10, request: 10m_u_component_of_wind, units: m s-1}
      northward_wind: {name: v10, request: 10m_v_component_of_wind, units: m s-1}
      wind_speed: {name: si10, request: 10m_wind_speed, units: m s-1, id: {month: *monthly}, about: mean of the hourly wind speeds}
      air_pressure: {name: msl, request: mean_sea_level_pressure, units: Pa, about: air pressure at sea level}
      sunlight: {name: ssrd, request: surface_solar_radiation_downwards, units: W m-2, accumulated: true, about: downward solar radiation}
