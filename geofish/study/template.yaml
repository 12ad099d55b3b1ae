# A geofish recipe. Edit it, then:
#   geofish check recipe.yaml    finds mistakes, and lists downloads
#   geofish run recipe.yaml      writes report.html, the maps, the scores and the models
# Relative paths start from this file's folder, or from --data.

title: South Pacific albacore

# Bounds are cell edges. The grid runs eastward from west, here across 180 degrees.
grid: {west: 130, east: -130, south: -50, north: 0, resolution: 5}

# Both ends are included. The step is day, month, quarter or year.
period: {start: 1999-01, end: 2009-12, step: month}

# Each has a `path` to files (`geofish inspect FILE` shows what is in one), or a `source` to
# download from (`geofish catalog` lists them).
variables:
  sst: {path: "fields/sst_*.nc", variable: sst}
  # t150: {source: glorys, variable: temperature, depth: 150}
  # z20: {path: "fields/thetao_*.nc", derive: {isotherm_depth: 20}}
  # coast: {derive: distance_to_coast}
  # chl: {path: fields/chl.nc, variable: CHL, lags: [1, 2]}
  # mld: {path: fields/mld.nc, variable: mlotst, climatology: true}

# Optional: keep to the areas in a vector file, or, with `km`, to the sea off their coasts.
# zones: {path: regions.gpkg, km: 15}

# A table of WCPFC, IATTC, IOTC or ICCAT as published, or a list of several ...
records: {path: WCPFC_L_PUBLIC_BY_YY_MM.zip, species: ALB}
# ... or a logbook in CSV, Excel or Parquet, with columns such as date, lat, lon, catch and hooks:
# records: {path: logbook.csv, columns: {time: set_date, catch: albacore}}

# prepare: {aggregate: true, min_effort: 10000}

# cpue, presence, or another column of numbers.
target: cpue

# The one with the least error on held-out training years draws the maps. There are also gam, glm,
# svm, knn, gaussian_process, stack, hsi and water_types.
models: [random_forest, xgboost]
# tune: optuna
# screen: {vif: 5, prefer: [sst]}

# No model sees these years until it is scored.
validation: {test: {start: 2008}}

# `add` is in the variable's unit; `scale` is a factor.
scenarios:
  warmer: {sst: {add: 2.2}}
  # sweep: {sst: {add: [1, 2, 3, 4]}}
  # "2050": {sst: {trend: trend.nc, since: {start: 2000, end: 2009}, until: 2050}}

# Intervals for the shift, from 30 further fits; and each zone's share.
# uncertainty: true
# indicators: {zones: {path: eez.geojson}}
