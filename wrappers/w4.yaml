# The next version of w1's source. Both match the same files; each reads those that have its columns.
source: vod
read:
  path: data/vod/*.json
view: |
  ?m a sup:Monitor ; sup:monitorId ?VoDmonitorId ; sup:reported ?r .
  ?r a sup:Reading ; sup:lagRatio ?bufferingRatio .
