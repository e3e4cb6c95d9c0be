from dubhashi.cli.app import main

main()
