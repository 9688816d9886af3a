site_name: unknot
site_description: Diagnose data shift, estimate accuracy without labels, and adapt models safely.
site_dir: build/site
use_directory_urls: false  # so that the built pages open from a folder
strict: true
hooks: [tools/manual.py]

validation:
  omitted_files: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            inherited_members: true
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Home: README.md
  - Guide:
      - docs/getting-started.md
      - docs/monitoring.md
      - docs/nightly.md
      - docs/regression.md
      - docs/methods.md
      - docs/report.md
      - docs/labels.md
      - docs/doubts.md
      - docs/sources.md
      - docs/api.md
      - docs/text.md
      - docs/photographs.md
      - docs/deep.md
      - docs/experiments.md
      - docs/cluster.md
      - docs/migrating.md
  - Reference:
      - docs/cli.md
      - docs/formats.md
      - docs/glossary.md
      - docs/mathematics.md
      - docs/papers.md
  - API reference:
      - unknot: reference/unknot.md
      - unknot.adapt: reference/unknot.adapt.md
      - unknot.estimate: reference/unknot.estimate.md
      - unknot.bounds: reference/unknot.bounds.md
      - unknot.transport: reference/unknot.transport.md
      - unknot.deep: reference/unknot.deep.md
      - tests/persist/schema.md
  - Measurements:
      - docs/accuracy.md
      - docs/performance.md
      - docs/reproduction.md
  - Project:
      - CHANGELOG.md
      - CONTRIBUTING.md
      - docs/architecture.md
