site_name: disc-sdimpute
site_description: DISC, SDImpute and posterior, for imputing single-cell RNA-seq counts
strict: true
use_directory_urls: false  # so that the pages also open from disk
exclude_docs: /tools/
hooks: [docs/tools/root_pages.py]
watch: [README.md, CHANGELOG.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

extra_css: [manual.css]

theme:
  name: readthedocs
  highlightjs: false  # it would come from another host
  navigation_depth: 2

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/tools/signatures.py]
            docstring_style: numpy
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            line_length: 88

nav:
  - Get started:
      - Overview: index.md
      - Tutorial: tutorial.md
  - How-to guides:
      - Choose a method: guides/choosing.md
      - Several samples or conditions: guides/samples.md
      - Which values to trust: guides/trust.md
      - Apply a model to new data: guides/new-data.md
      - Get a result into Seurat: guides/seurat.md
      - Benchmark your data: benchmark.md
      - Use several machines: cluster.md
  - Methods:
      - DISC: disc.md
      - DISC's equations: disc-equations.md
      - SDImpute: sdimpute.md
      - posterior: posterior.md
  - Reproduction:
      - Scorecard: reproduction.md
      - "DISC: recovery": figures/recovery.md
      - "DISC: cell types": figures/cell-types.md
      - "DISC: FISH, bulk, trajectories": figures/fish-bulk-trajectory.md
      - SDImpute's figures: figures/sdimpute.md
      - Competing methods: peers.md
      - Data sets: datasets.md
  - Reference:
      - Python API: reference/api.md
      - Commands: reference/commands.md
      - Input and results: reference/files.md
      - Text tables and matrix folders: reference/tables.md
      - Files of reproductions: reference/reproduction-files.md
  - Measurements:
      - Accuracy: accuracy.md
      - Speed of DISC: performance.md
      - Speed of the rest: speed.md
      - Timings: timings.md
  - Project:
      - Architecture: architecture.md
      - Changelog: changelog.md
