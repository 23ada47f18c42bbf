# MAGIC (van Dijk et al., Cell 2018) at the DISC paper's release.
# The list is complete, and is installed with PIP_NO_DEPS=1.
channels:
  - conda-forge
dependencies:
  - python==3.7.12
  - pip==24.0
  - setuptools==69.0.3
  - wheel==0.42.0
  - pip:
      - magic-impute==1.5.5
      - cycler==0.11.0
      - decorator==5.1.1
      - deprecated==1.3.1
      - fonttools==4.38.0
      - future==1.0.0
      - graphtools==1.1.0
      - joblib==1.3.2
      - kiwisolver==1.4.5
      - matplotlib==3.5.3
      - numpy==1.17.4
      - packaging==24.0
      - pandas==0.23.4
      - pillow==9.5.0
      - pygsp==0.5.1
      - pyparsing==3.1.4
      - python-dateutil==3.0.0
      - pytz==2026.6
      - scikit-learn==0.21.3
      - scipy==1.3.3
      - scprep==0.12.2
      - six==1.17.0
      - tasklogger==1.2.0
      - typing-extensions==4.7.1
      - tzdata==2026.6
      - wrapt==1.16.0
