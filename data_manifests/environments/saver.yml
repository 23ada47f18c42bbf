# SAVER (Huang et al., Nature Methods 2018). The SDImpute paper names no release.
channels:
  - conda-forge
dependencies:
  - r-saver==1.1.2
  - r-base==4.5.3
  - r-codetools==0.2_20
  - r-doparallel==1.0.17
  - r-foreach==1.5.2
  - r-glmnet==5.0
  - r-iterators==1.0.14
  - r-lattice==0.23_1
  - r-matrix==1.7_6
  - r-rcpp==1.1.2
  - r-rcppeigen==0.3.4.0.2
  - r-shape==1.4.6.1
  - r-survival==3.8_12
