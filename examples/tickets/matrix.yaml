version: tickets-1
description: 60 invented, model-labelled support tickets for a bicycle shop
tiers:
  T1: [health, tickets]
suites:
  health:
    kind: health
  tickets:
    kind: labelled
    file: tickets.jsonl
    runs: 3
    accuracy: true
    subsets: question
