from bolster.cli import main

main()
