from pilotfish.entry.cli.main import main

main()
