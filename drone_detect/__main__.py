from drone_detect.cli import main

main()
