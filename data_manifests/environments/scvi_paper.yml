# scVI (Lopez et al., Nature Methods 2018) at the DISC paper's release, without what only its notebooks need.
# The list is complete, and is installed with PIP_NO_DEPS=1.
channels:
  - conda-forge
dependencies:
  - python==3.7.12
  - pip==24.0
  - setuptools==69.0.3
  - wheel==0.42.0
  - pip:
      - scvi==0.3.0
      - anndata==0.6.19
      - cycler==0.11.0
      - h5py==2.10.0
      - importlib-metadata==6.7.0
      - kiwisolver==1.4.5
      - loompy==2.0.17
      - matplotlib==3.0.3
      - natsort==8.4.0
      - numpy==1.14.6
      - pandas==0.24.2
      - pyparsing==3.1.4
      - python-dateutil==3.0.0
      - pytz==2026.6
      - scikit-learn==0.19.2
      - scipy==1.1.0
      - six==1.17.0
      - torch==1.12.1
      - tqdm==4.68.2
      - typing-extensions==4.7.1
      - tzdata==2026.6
      - xlrd==1.2.0
      - zipp==3.15.0
