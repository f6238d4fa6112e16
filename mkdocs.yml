site_name: pyptk
theme: { name: readthedocs, highlightjs: false }
use_directory_urls: false
hooks: [docs/tools/pages.py]
validation: { omitted_files: warn, anchors: warn, unrecognized_links: warn }
nav:
  - Start:
      - README.md
      - docs/installing.md
      - docs/guides/surveys.md
      - docs/guides/robots.md
      - docs/guides/research.md
      - docs/first-plugin.md
  - Using it:
      - docs/scenes.md
      - docs/objects.md
      - docs/parts.md
      - docs/depth-cameras.md
      - docs/training.md
      - docs/viewing.md
      - docs/export.md
      - docs/papers.md
  - Reference:
      - docs/commands.md
      - docs/settings.md
      - docs/formats.md
      - docs/api.md
      - docs/plugins.md
      - docs/limits.md
  - Plugins:
      - plugins/convpoint/README.md
      - plugins/pointnet2/README.md
      - plugins/dela/README.md
      - plugins/datasets/README.md
  - The project:
      - docs/accuracy.md
      - docs/performance.md
      - docs/architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
