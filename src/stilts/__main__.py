from stilts.frontends.cli.main import main

main()
