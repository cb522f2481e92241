from gsmloc_core.launcher.main import main

main()
