# A yellowfin index from the IATTC's longline table, by flag. Run with --data pointing at the
# sample data.
title: Yellowfin abundance in the eastern Pacific
records: {path: catch/PublicLLTunaBillfish.zip, species: YFT}
index:
  catchability: [flag]
  at: {flag: JPN}
