# Build from the repository's root, into dist/site:  mkdocs build --config-file docs/site/mkdocs.yml
# The pages can be read from disk. Searching needs a server: give `serve` in place of `build`.
site_name: hierembed
docs_dir: ..
site_dir: ../../dist/site
exclude_docs: /site/
use_directory_urls: false
strict: true
hooks: [pages.py]

nav:
  - Overview: index.md
  - Tutorials: [tutorial-places.md, tutorial-commute.md]
  - Your data: [input.md, stays.md, large-inputs.md]
  - Places: [training.md, hierplus.md, embeddings.md, next-venue.md, forecast.md, land-use.md, exploring.md]
  - Experiments: [extending.md, clusters.md, wandb.md]
  - Commutes: [commute.md, route-methods.md, roads.md, transit.md, maps.md]
  - The project: [architecture.md, formats.md, benchmarks.md, contributing.md, changelog.md]
  - API reference: [hierembed: api-hierembed.md, commute: api-commute.md]

validation:
  omitted_files: warn  # a page that the menu lacks
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  custom_dir: theme
  highlightjs: false  # it would be fetched; code is coloured when the site is built
  navigation_depth: 3

markdown_extensions:
  - pymdownx.highlight: {noclasses: true, pygments_style: default}
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the anchors that GitHub makes

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../..]
          options:
            allow_inspection: false
            docstring_style: google
            docstring_section_style: list
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
