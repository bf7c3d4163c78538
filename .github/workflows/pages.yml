# Builds the book on all of Flickr8k, and publishes it on GitHub Pages. See book/publishing.md.
name: Publish
on:
  workflow_dispatch:
    inputs:
      solutions:
        description: Show the solutions
        type: boolean
        default: true
permissions:
  contents: read
concurrency: pages

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    permissions:
      contents: read
      pages: read
    env:
      HYBRIDCAP_HOME: /tmp/hybridcap
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - id: pages
        uses: actions/configure-pages@v6 # fails at once if Pages is not switched on
      - name: Fill in the addresses that _config.yml leaves empty
        env:
          REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
          SITE: ${{ steps.pages.outputs.base_url }}
        run: sed -i -e "s|^  url:\ \"\"|  url:\ $REPOSITORY|" -e "s|^  baseurl:\ \"\"|  baseurl:\ $SITE|" _config.yml
      - run: make install
      - env:
          SOLUTIONS: ${{ inputs.solutions && '--solutions' || '--no-solutions' }}
        run: .venv/bin/hybridcap build --profile flickr8k --work /tmp/work "$SOLUTIONS"
      - uses: actions/upload-pages-artifact@v5
        with:
          path: /tmp/work/site
      - uses: actions/upload-artifact@v7
        with:
          name: student-notebooks
          path: /tmp/work/site/downloads/*.ipynb

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5

  colab: # Colab opens notebooks from a branch. These hold no outputs, and so no photos.
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: student-notebooks
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git init --quiet --initial-branch colab
          git add .
          git -c user.name=github-actions -c user.email=actions@users.noreply.github.com \
            commit --quiet --message "Student notebooks of $GITHUB_SHA"
          git push --force "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" colab
