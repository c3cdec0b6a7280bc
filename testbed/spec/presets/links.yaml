# `rtt` is the whole round trip, and `loss` applies in each direction.
# `source` says where the figures were read; `judgement` marks what is our own choice.
2g-rural:
  label: 2G rural
  words: [2g rural, rural 2g]
  shape: {down: 20kbit, up: 18kbit, rtt: 1300ms, loss: 2%}
  source: facebookarchive/augmented-traffic-control, utils/profiles, 5757208, "2G Developing Rural"
2g-urban:
  label: 2G urban
  words: [2g urban, urban 2g]
  shape: {down: 35kbit, up: 32kbit, rtt: 1300ms}
  source: facebookarchive/augmented-traffic-control, utils/profiles, 5757208, "2G Developing Urban"
gprs:
  label: GPRS
  words: [gprs]
  shape: {down: 50kbit, up: 30kbit, rtt: 500ms, loss: 1%}
  source: BrowserStack App Automate network profiles, "2g-gprs-good"
  judgement: The source does not say whether its latency is one way; we read it as the round trip.
2g:
  label: 2G
  words: [2g]
  shape: {down: 280kbit, up: 256kbit, rtt: 800ms}
  source: catchpoint/WebPageTest, www/settings/connectivity.ini.sample, b85d656, "2G"
edge:
  label: EDGE
  words: [edge, 2g edge]
  shape: {down: 240kbit, up: 200kbit, rtt: 840ms}
  source: catchpoint/WebPageTest, www/settings/connectivity.ini.sample, b85d656, "Edge"
edge-lossy:
  label: lossy EDGE
  words: [edge lossy, lossy edge]
  shape: {down: 240kbit, up: 200kbit, rtt: 840ms, loss: 1%}
  source: facebookarchive/augmented-traffic-control, utils/profiles, 5757208, "Edge Lossy"
3g-slow:
  label: slow 3G
  words: [3g slow, slow 3g]
  shape: {down: 400kbit, up: 400kbit, rtt: 400ms}
  source: catchpoint/WebPageTest, www/settings/connectivity.ini.sample, b85d656, "3GSlow"
3g-lossy:
  label: lossy 3G
  words: [3g lossy, lossy 3g]
  shape: {down: 200kbit, up: 50kbit, rtt: 200ms, loss: 1%}
  source: BrowserStack App Automate network profiles, "3g-umts-lossy"
  judgement: The source does not say whether its latency is one way; we read it as the round trip.
3g:
  label: 3G
  words: [3g, umts]
  shape: {down: 1600kbit, up: 768kbit, rtt: 300ms}
  source: catchpoint/WebPageTest, www/settings/connectivity.ini.sample, b85d656, "3G"
3g-fast:
  label: fast 3G
  words: [3g fast, fast 3g]
  shape: {down: 1600kbit, up: 768kbit, rtt: 150ms}
  source: catchpoint/WebPageTest, www/settings/connectivity.ini.sample, b85d656, "3GFast"
4g:
  label: 4G
  words: [4g]
  shape: {down: 9Mbit, up: 9Mbit, rtt: 170ms}
  source: catchpoint/WebPageTest, www/settings/connectivity.ini.sample, b85d656, "4G"
lte:
  label: LTE
  words: [lte, 4g lte]
  shape: {down: 12Mbit, up: 12Mbit, rtt: 70ms}
  source: catchpoint/WebPageTest, www/settings/connectivity.ini.sample, b85d656, "LTE"
dsl:
  label: DSL
  words: [dsl, adsl]
  shape: {down: 1500kbit, up: 384kbit, rtt: 50ms}
  source: catchpoint/WebPageTest, www/settings/connectivity.ini.sample, b85d656, "DSL"
satellite:
  label: satellite
  words: [satellite, geo satellite, vsat]
  shape: {down: 10Mbit, up: 2Mbit, rtt: 650ms}
  source: IETF draft-kuhn-quic-4-sat-07, the small geostationary test case
starlink:
  label: Starlink
  words: [starlink, leo satellite]
  shape: {down: 87250kbit, up: 13540kbit, rtt: 44ms}
  source: Ookla's US medians for Q3 2021, second-hand, from advanced-television.com and techgenyz.com
  judgement: No measured loss is sourced, so none is set.
poor-wifi:
  label: poor WiFi
  words: [poor wifi, wifi poor, bad wifi]
  shape: {down: 570kbit, up: 570kbit, rtt: 56ms, loss: 4.77%, queue: 14 packets}
  source: StanfordSNR/observatory, src/scripts/experiments.yml, 84f9454, the path from Nepal to AWS India
  judgement: >-
    No measured poor WiFi is sourced. This fitted path stands in for it, and its uplink loss is applied both ways.
wifi:
  label: WiFi
  words: [wifi, good wifi]
  shape: {down: 30Mbit, up: 30Mbit, rtt: 40ms, loss: 0.2%}
  source: tylertreat/comcast, README.md, 145d021, "WIFI [good]"
  judgement: The source gives one rate and one latency; we use the rate both ways and the latency as the round trip.
offline:
  label: offline
  words: [offline, no network]
  shape: {loss: 100%}
  source: By definition
  judgement: Packets vanish with no error, as behind a router whose own uplink is dead.
