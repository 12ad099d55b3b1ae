# Loggerhead turtles in the Arabian Sea, from positions alone (OBIS). Run with --data pointing at
# the sample data.
title: Loggerhead turtle habitat in the Arabian Sea
grid: {west: 40, east: 70, south: -3, north: 30, resolution: 1}
period: {start: 2000-01, end: 2019-12}
variables:
  sst: {path: ocean/arabian_sea_monthly.nc, variable: sst}
  chl: {path: ocean/arabian_sea_monthly.nc, variable: chl, derive: log10}
records: {path: catch/turtle_sightings.csv.gz, species: Caretta caretta}
target: presence
prepare:
  confidential: false
  thin: {km: 25}
  background: {ratio: 10}
models: [gam, random_forest]
validation: {test: false, scheme: blocks, degrees: 5, also: [], metric: boyce}
