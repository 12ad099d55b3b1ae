# The demo's recipe. Its ocean and its catches are simulated.
title: A simulated tuna that likes 21 °C
simulated: true
grid: {west: 140, east: -140, south: -46, north: -4, resolution: 2}
period: {start: 2005, end: 2016, step: month}
variables:
  sst: {path: simulated_sst.nc, variable: analysed_sst}
  chl: {path: simulated_chlorophyll.nc, variable: CHL}
records: {path: simulated_catches.csv, cell_size: 2, unit: fish}
target: cpue
models:
  random_forest: {settings: {n_estimators: 100}}
  xgboost: {}
validation: {test: {start: 2014}}
scenarios:
  warmer: {sst: {add: 2.2}}
