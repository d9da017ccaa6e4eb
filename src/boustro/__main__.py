from boustro.cli import main

main()
