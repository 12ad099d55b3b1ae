# Albacore habitat in 2050 and 2100 under SSP5-8.5. Run with --data pointing at the sample data.
# The trend is of the surface alone, so the temperature at 150 m stays as it is.
extends: albacore_warming.yaml
title: South Pacific albacore in 2050 and 2100
scenarios:
  SSP5-8.5:
    sst:
      trend: {path: ocean/sst_trend_ssp585.nc}
      since: {start: 1999, end: 2009}
      until: [2050, 2100]
novelty: aoa
uncertainty: {replicates: 30}
indicators: {zones: {path: zones/eez_fiji.geojson}}
