# A hurdle model of Pacific cod in Queen Charlotte Sound, from Fisheries and Oceans Canada's trawl
# survey. Run with --data pointing at the sample data.
title: Pacific cod density in Queen Charlotte Sound
grid: {west: -131.5, east: -127.5, south: 50.75, north: 52.75, resolution: 1/12}
period: {start: 2003, end: 2017, step: year}
variables:
  floor: {path: ocean/elevation_east_pacific.nc, variable: elevation, derive: sea_floor_depth}
records: {path: catch/pacific_cod_trawls.csv}
target: density
prepare: {confidential: false}

# The models learn from each trawl's own depth. The maps take it from a 1/12° relief.
measured:
  floor: {column: depth, units: m}
features: [floor]
family: hurdle
models: [gam, xgboost]
validation: {test: false, scheme: blocks, degrees: 0.5, also: []}
