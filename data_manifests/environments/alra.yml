# ALRA (Linderman et al., Nature Communications 2022) as Jean Merlet's halra. Its authors' R package is on neither
# conda-forge nor PyPI.
# The list is complete, and is installed with PIP_NO_DEPS=1.
channels:
  - conda-forge
dependencies:
  - python==3.11.7
  - pip==24.0
  - pip:
      - halra==0.1.0
      - anndata==0.12.19
      - array-api-compat==1.16.0
      - cloudpickle==3.1.3
      - donfig==0.8.1.post1
      - google-crc32c==1.9.1
      - h5py==3.16.0
      - joblib==1.6.0
      - legacy-api-wrap==1.5
      - narwhals==2.31.0
      - natsort==8.4.0
      - numcodecs==0.16.6
      - numpy==2.4.6
      - packaging==26.4
      - pandas==2.3.3
      - python-dateutil==4.0.0
      - pytz==2026.6
      - pyyaml==6.0.5
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - scverse-misc==0.0.3
      - session-info2==0.4.1
      - threadpoolctl==3.8.0
      - typing-extensions==4.16.0
      - tzdata==2026.6
      - zarr==3.1.6
