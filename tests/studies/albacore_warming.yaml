# Real WCPFC albacore records on real ocean fields. Run with --data pointing at the sample data.
title: South Pacific albacore in a warmer ocean
grid: {west: 130, east: -130, south: -50, north: 0, resolution: 5}
period: {start: 1999-01, end: 2009-12, step: month}
variables:
  sst: {path: ocean/sst_1990-2009.nc}
  t150: {path: ocean/temperature_monthly.nc, variable: temperature, depth: 150}
  sss: {path: ocean/sss_monthly.nc}
  chl: {path: ocean/chl_monthly.nc}
  mld: {path: ocean/mld_monthly.nc}
records: {path: catch/WCPFC_L_PUBLIC_BY_YY_MM.zip, species: ALB}
target: cpue
models: [random_forest, xgboost]
validation: {test: {start: 2008}}
scenarios:
  warmer: {sst: {add: 2.2}}
