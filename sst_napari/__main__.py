"""`python -m sst_napari`."""

from sst_napari.cli.app import main

if __name__ == "__main__":
    main()
