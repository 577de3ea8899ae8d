site_name: echolift
site_description: Fast echo state networks, RBF networks and extreme learning machines
site_dir: build/site
strict: true
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
extra_css: [style.css]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # Some docstrings are completed at import, so the installed package is inspected.
            force_inspection: true
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/hooks.py:PublicMembers]
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Start: index.md
  - Forecast:
      - forecasting.md
      - tables.md
      - backtesting.md
      - planning.md
      - esn-forecaster.md
      - command-line.md
      - files.md
      - adapters.md
  - Classify:
      - classification.md
  - Simulate:
      - simulation.md
      - identification.md
      - esn.md
      - choosing-a-reservoir.md
      - expansions.md
      - reservoirpy.md
  - Monitor:
      - monitoring.md
      - fleets.md
      - export.md
      - streaming.md
  - Fit a table:
      - rbf.md
      - kmeans.md
      - growing.md
      - neural.md
      - comparison.md
  - For every model:
      - ridge.md
      - tuning.md
      - columns.md
      - saving.md
      - scaling.md
      - extending.md
  - Reference:
      - api.md
      - reference/forecasting.md
      - reference/sequences.md
      - reference/parts.md
      - reference/tables.md
      - reference/neural.md
      - reference/functions.md
      - reference/modules.md
  - Project:
      - figures.md
      - development.md
