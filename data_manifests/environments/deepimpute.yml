# DeepImpute (Arisdakessian et al., Genome Biology 2019). The DISC paper's 1.0.0 is not on PyPI; this is the next.
# It asks for a release candidate of TensorFlow 1.15, and gets the final one.
# The list is complete, and is installed with PIP_NO_DEPS=1.
channels:
  - conda-forge
dependencies:
  - python==3.7.12
  - pip==24.0
  - setuptools==69.0.3
  - wheel==0.42.0
  - pip:
      - deepimpute==1.1
      - absl-py==2.1.0
      - astor==0.8.1
      - gast==0.2.2
      - google-pasta==0.2.0
      - grpcio==1.62.3
      - h5py==2.10.0
      - importlib-metadata==6.7.0
      - joblib==1.3.2
      - keras==2.2.4
      - keras-applications==1.0.8
      - keras-preprocessing==1.1.2
      - markdown==3.4.4
      - markupsafe==2.1.5
      - numpy==1.17.4
      - opt-einsum==3.3.0
      - pandas==0.25.3
      - protobuf==3.20.3
      - python-dateutil==3.0.0
      - pytz==2026.6
      - pyyaml==6.0.1
      - scikit-learn==0.21.3
      - scipy==1.3.3
      - six==1.17.0
      - tensorboard==1.15.0
      - tensorflow==1.15.5
      - tensorflow-estimator==1.15.1
      - termcolor==2.3.0
      - typing-extensions==4.7.1
      - werkzeug==2.2.3
      - wrapt==1.16.0
      - zipp==3.15.0
