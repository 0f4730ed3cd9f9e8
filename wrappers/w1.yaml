# Playback readings, as the monitors first sent them.
source: vod
read:
  path: data/vod/*.json
attributes:
  monitorId: VoDmonitorId
  lagRatio: waitTime / watchTime
view: |
  ?m a sup:Monitor ; sup:monitorId ?monitorId ; sup:reported ?r .
  ?r a sup:Reading ; sup:lagRatio ?lagRatio .
