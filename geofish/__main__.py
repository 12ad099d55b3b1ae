from geofish.cli.commands import main

main()
