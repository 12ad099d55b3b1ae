# geofish with every extra, and xESMF. In this folder:
#   micromamba create --file environment.yml    # or: conda env create
name: geofish
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.14
  - xesmf
  - pip
  - pip:
      - .[all]
