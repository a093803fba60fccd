# For Zensical, which reads this format.
site_name: gplvm
site_description: Maps with error bars that place new rows, fill gaps and generate data
use_directory_urls: false  # so that the built pages also open straight from the disk

theme:
  font: false
  features: [content.code.copy, navigation.sections]

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Quick start: index.md
  - Learn:
      - Any table, as it is: any-table.md
      - Repeated measures: repeated-measures.md
      - Several views of the same rows: views.md
      - From PCA to the Bayesian GPLVM: tutorial.md
      - Choosing and using a model: guide.md
      - Known inputs and groups of rows: inputs.md
      - Images and spectra: images-and-spectra.md
      - The picture and its error bars: picture.md
      - Trusting a map: trust.md
      - Exploring and sharing a map: explorer.md
      - Large tables, counts and encoders: scale.md
      - Starting quickly and serving: serving.md
  - Applications:
      - Single cells: single-cell.md
      - Motion capture: motion.md
      - Transfer: transfer.md
      - Campaigns: campaign.md
  - Methods:
      - Overview: methods/index.md
      - The bound: methods/bound.md
      - Optimisation: methods/optimisation.md
      - Choosing a size: methods/model-size.md
      - Placing a new row: methods/placing.md
      - Large tables, counts and encoders: methods/large-tables.md
      - Inputs and groups: methods/inputs.md
      - Dynamics: methods/dynamics.md
      - Several views: methods/views.md
      - Error bars from refits: methods/refits.md
      - The picture: methods/picture.md
      - Assessing a map: methods/assessment.md
      - Mixed tables: methods/mixed-tables.md
      - Repeated measures: methods/repeated-measures.md
      - Rules of a table: methods/table-rules.md
      - Synthetic rows: methods/synthetic-rows.md
      - Capture times and the cell cycle: methods/capture-times.md
      - Principal trees: methods/principal-trees.md
      - Gene trends and tests: methods/gene-tests.md
      - Posing: methods/posing.md
      - Tracking and calibration: methods/tracking.md
      - Motion synthesis: methods/motion-synthesis.md
      - Retargeting: methods/retargeting.md
      - Gap filling: methods/gap-filling.md
      - The multi-output model: methods/multi-output.md
      - Choosing experiments: methods/experiment-design.md
      - Process models: methods/process-models.md
      - Compiling: methods/compiling.md
      - The page: methods/explorer.md
  - Reference:
      - Python: api.md
      - Command line: command-line.md
      - Tables: tables.md
      - Model files: model-files.md
      - Limits: limits.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
