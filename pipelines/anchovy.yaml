# Peruvian anchovy habitat by XGBoost, a GAM and water types, in a warmer or windier ocean.
# docs/studies.md has the paper, the files that this needs, and where it differs from the paper.
#
# The surveys and the CROCO-BioEBUS runs are yours. Put them under these names in the folder that
# you run from (or in --data), or extend this recipe with your own paths, columns and time origin.
title: Peruvian anchovy habitat
grid: {west: -84, east: -70, south: -19, north: -3, resolution: 1/12}
period: {start: 1990-01, end: 2010-12, step: month}
variables:
  sst: {path: "croco/hindcast/*.nc", variable: temp, depth: 0, regrid: linear, time_origin: 1990}
  oxycline:
    path: "croco/hindcast/*.nc"
    variable: O2
    derive: {oxycline_depth: {ml_per_litre: 1, absent: limit}}
    regrid: linear
    time_origin: 1990
  floor: {path: "croco/hindcast/*.nc", variable: h, regrid: linear, time_origin: 1990}
  coast: {derive: distance_to_coast}

# A row for each acoustic sample: date, lon, lat, nasc, and the four columns under `measured`.
records: {path: surveys.csv}
prepare: {presence: {column: nasc}, confidential: false}
target: presence

# The models learn from what was measured at sea, and are then applied to the ocean model.
measured:
  sst: {units: degC}
  oxycline: {units: m}
  floor: {column: bottom_depth, units: m}
  coast: {column: coast_distance, units: nautical_mile}
features: [sst, oxycline, floor, coast, month]

models:
  xgboost:
    scaling: quantile
    tune:
      method: grid
      metric: balanced_accuracy
      space: {max_depth: [3, 5, 10], n_estimators: [50, 300], learning_rate: [0.01, 0.1, 0.3]}
  gam:
    scaling: quantile
    tune: {method: grid, metric: map_rmse, space: {smoothing: [0.6, 0.1, 0.0007], splines: [6, 10, 20]}}
  water_types:
    tune: {method: grid, metric: map_rmse, space: {types: [5, 7, 9, 12, 16]}}
validation: {test: false, scheme: consecutive, folds: 5, map_degrees: 0.25}

# Each is the last year of a run under climatological forcing.
scenarios:
  REFERENCE:
    sst: &reference {replace: {path: "croco/reference/*.nc", climatology: true}}
    oxycline: *reference
  TEMP+:
    sst: &warmer {replace: {path: "croco/temp_plus/*.nc", climatology: true}}
    oxycline: *warmer
  WIND+:
    sst: &windier {replace: {path: "croco/wind_plus/*.nc", climatology: true}}
    oxycline: *windier
  WIND-:
    sst: &calmer {replace: {path: "croco/wind_minus/*.nc", climatology: true}}
    oxycline: *calmer
reference: REFERENCE
report: {year: 1998, models: [xgboost, gam, water_types]}
