from hftune.cli import main

main()
