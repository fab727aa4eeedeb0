groups:
  - name: midthought
    rules:
      - alert: TurnsLost
        expr: sum(increase(midthought_turns_total{outcome=~"gave_up|empty"}[30m])) > 0
        annotations:
          summary: A turn ended with nothing usable. Run `midthought show`.
      - alert: AgentsStalled
        expr: sum(increase(midthought_stalls_total[30m])) > 0
        annotations:
          summary: The agents are spending tokens and changing no file. The guard's log names the seat.
      - alert: TokensWasted
        expr: sum(rate(midthought_wasted_tokens_total[1h])) > 0.2 * sum(rate(midthought_output_tokens_total[1h]))
        for: 30m
        annotations:
          summary: Over a fifth of the output is thrown away. Run `midthought doctor`.
      - alert: JournalFailing
        expr: delta(midthought_journal_failures[10m]) > 0
        annotations:
          summary: Cut thoughts are not being saved. Check the disk.
