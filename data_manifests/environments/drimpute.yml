# DrImpute (Gong et al., BMC Bioinformatics 2018). The SDImpute paper names no release.
channels:
  - conda-forge
dependencies:
  - r-drimpute==1.0
  - r-base==4.5.3
  - r-rcpp==1.1.2
  - r-rcpparmadillo==15.6.0_1
