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
  - Begin:
      - docs/getting-started.md
      - docs/report.md
  - Adapt a model:
      - docs/methods.md
      - docs/regression.md
      - docs/text.md
      - docs/photographs.md
      - docs/deep.md
  - Find out how far to trust it:
      - docs/labels.md
      - docs/doubts.md
      - docs/sources.md
  - Watch a model in service:
      - docs/monitoring.md
      - docs/nightly.md
  - Look something up:
      - docs/cli.md
      - docs/api.md
      - docs/formats.md
      - docs/mathematics.md
  - API reference:
      - unknot: reference/unknot.md
      - unknot.adapt: reference/unknot.adapt.md
      - unknot.estimate: reference/unknot.estimate.md
      - unknot.bounds: reference/unknot.bounds.md
      - unknot.transport: reference/unknot.transport.md
      - unknot.deep: reference/unknot.deep.md
      - tests/persist/schema.md
  - Check the claims:
      - docs/accuracy.md
      - docs/performance.md
      - docs/papers.md
      - docs/reproduction.md
  - Change unknot:
      - docs/architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
