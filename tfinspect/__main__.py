from tfinspect.cli import main

main()
