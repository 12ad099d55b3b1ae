# A real study that needs no account: `geofish run quickstart`.
#
# The ocean data download by themselves. The catch table's address changes with each release, so
# save the monthly 5° longline zip from this page in the folder that you run from (or in --data):
# https://www.wcpfc.int/sustainability/scientific-data/wcpfc-public-domain-aggregated-catcheffort-data-download-page
title: South Pacific albacore from open data
grid: {west: 130, east: -130, south: -50, north: 0, resolution: 5}
period: {start: 1999-01, end: 2009-12, step: month}
variables:
  sst: {source: oisst}
  fronts: {source: oisst, variable: sst, derive: front_strength}
  t150: {source: godas, variable: temperature, depth: 150}
  mld: {source: godas}
  oxygen200: {source: woa, variable: oxygen, depth: 200, step: static}
  coast: {derive: distance_to_coast}
  nino34: {source: ersst, variable: sst, derive: [{box_mean: [-170, -120, -5, 5]}, anomaly]}
records: {path: WCPFC_L_PUBLIC_BY_YY_MM.zip, species: ALB}
target: cpue
models: [random_forest, xgboost]
validation: {test: {start: 2008}}
scenarios:
  warmer: {sst: {add: 2}}
