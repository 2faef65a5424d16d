filter:
- html2text
kind: url
name: The whole shop
tags: !!python/object/apply:builtins.frozenset
- - shops
url: http://127.0.0.1:18731/whole
---
filter:
- css:
    exclude: .advert
    selector: '#main'
- html2text
- strip
kind: url
url: http://127.0.0.1:18731/css
---
filter:
- xpath:
    maxitems: 1
    path: //li
- html2text
kind: url
url: http://127.0.0.1:18731/xpath
---
filter: element-by-id:news,html2text
kind: url
url: http://127.0.0.1:18731/by-id
---
filter:
- element-by-class: price
- element-by-tag: b
- html2text
kind: url
url: http://127.0.0.1:18731/nested
---
filter:
- html2text
- grep: Price|Seen
kind: url
url: http://127.0.0.1:18731/grep
---
filter:
- css: p
- html2text
- grepi: (?i)updated
- re.sub: \d+ times
kind: url
url: http://127.0.0.1:18731/grepi
---
filter:
- html2text
- re.findall: "\u20AC\\d+"
kind: url
url: http://127.0.0.1:18731/findall
---
filter:
- css: li
- html2text
- sort
kind: url
url: http://127.0.0.1:18731/sorted
---
filter:
- jq: .shop.price
kind: url
url: http://127.0.0.1:18731/api/jq
---
filter:
- format-json
kind: url
url: http://127.0.0.1:18731/api/all
---
cookies:
  a: b
filter:
- css: p
- html2text
headers:
  X-Key: k3y
kind: url
url: http://127.0.0.1:18731/private
---
data:
  q: pan
filter:
- css: li
- html2text
kind: url
url: http://127.0.0.1:18731/search
---
enabled: false
kind: url
max_tries: 3
url: http://127.0.0.1:18731/paused
---
command: echo full
enabled: false
kind: shell
name: Disk
---
enabled: ''
kind: browser
navigate: http://127.0.0.1:18731/browser
wait_for: .price
