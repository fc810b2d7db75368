from runsconsole.cli import main

main()
