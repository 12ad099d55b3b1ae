# The quickstart on the sample data. Run with --data pointing at it.
extends: ../../pipelines/quickstart.yaml
variables:
  sst: {path: ocean/sst_1990-2009.nc}
  fronts: {path: ocean/sst_1990-2009.nc}
  t150: {path: ocean/temperature_monthly.nc}
  mld: {path: ocean/mld_monthly.nc}
  oxygen200: {path: ocean/oxygen_annual.nc}
  nino34: {path: ocean/sst_1990-2009.nc}
records: {path: catch/WCPFC_L_PUBLIC_BY_YY_MM.zip}
