from peakflow.cli import main

main()
