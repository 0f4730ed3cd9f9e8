# Which monitor and which feedback tool each app has.
read:
  path: data/apps.csv
view: |
  ?a a sup:App ; sup:appId ?TargetApp ; sup:hasMonitor ?m ; sup:hasFeedbackTool ?t .
  ?m sup:monitorId ?MonitorId .
  ?t sup:feedbackToolId ?FeedbackId .
