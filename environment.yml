# Python, R and rpy2, built for each other. In a clone: conda env create -f environment.yml
name: pybrainmix
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - r-base
  - rpy2>=3.6
  - r-reticulate
  - r-biocmanager
  - pip
  - pip:
      - .
