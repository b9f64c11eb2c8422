# `python tasks.py site` stages the notebooks in _chapters/, adds their outline to this file, and renders there.
project:
  type: book
  resources: [source/**]

book:
  title: "Whom to contact"
  subtitle: "From a wide, dirty customer table to a decision, with the KDD Cup 1998 mailing and churn"
  author: "The kdd98 project"
  output-file: kdd98
  downloads: [pdf]
  search: true
  page-navigation: true
  favicon: theme/icon.svg

lang: en
bibliography: references.bib
number-depth: 3

format:
  html:
    theme: [default, theme/book.scss]
    html-math-method: mathml  # MathJax and KaTeX would load from other hosts
    toc-depth: 3
    lightbox: true
    code-overflow: wrap
    highlight-style: a11y
    grid:
      body-width: 900px
  typst:
    papersize: a4
    fontsize: 10.5pt
    toc-depth: 2
    citeproc: true  # the same author-year citations as on the site
    include-before-body: theme/book.typ
