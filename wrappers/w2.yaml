# What users wrote.
read:
  path: data/feedback/*.jsonl
view: |
  ?t a sup:FeedbackTool ; sup:feedbackToolId ?FGId ; sup:gathered ?f .
  ?f a sup:Feedback ; sup:text ?tweet .
