# Where Redan reads about new threats. Your own list replaces this one.
#   kind      rss (also Atom and JSON Feed), arxiv, web or file
#   selector  for a web page, the CSS selector of its items
#   follow    true: read the page that each new item links to, in place of its teaser
#   private   true: the host name may lead to a private address
sources:
  # Papers
  - name: arxiv
    kind: arxiv
    url: >-
      https://export.arxiv.org/api/query?search_query=abs:"prompt injection" OR abs:"tool poisoning"
      OR abs:"memory poisoning" OR (abs:jailbreak AND abs:agent)
  - {name: ndss, kind: rss, url: "https://www.ndss-symposium.org/feed/"}

  # Researchers
  - {name: embrace-the-red, kind: rss, url: "https://embracethered.com/blog/index.xml", follow: true}
  - {name: simon-willison, kind: rss, url: "https://simonwillison.net/tags/prompt-injection.atom"}

  # Vendors
  - {name: trail-of-bits, kind: rss, url: "https://blog.trailofbits.com/feed/"}
  - {name: promptfoo, kind: rss, url: "https://www.promptfoo.dev/blog/rss.xml"}
  - {name: promptarmor, kind: rss, url: "https://promptarmor.substack.com/feed"}
  - {name: unit42, kind: rss, url: "https://unit42.paloaltonetworks.com/feed/", follow: true}
  - {name: google-security, kind: rss, url: "https://security.googleblog.com/feeds/posts/default"}
  - {name: microsoft-security, kind: rss, url: "https://www.microsoft.com/en-us/security/blog/feed/"}

  # Standards, advisories and incidents
  - {name: owasp-genai, kind: rss, url: "https://genai.owasp.org/feed/"}
  - {name: mitre-atlas, kind: rss, url: "https://github.com/mitre-atlas/atlas-data/commits/main.atom"}
  - {name: cisa, kind: rss, url: "https://www.cisa.gov/cybersecurity-advisories/all.xml"}
  - {name: ai-incidents, kind: rss, url: "https://incidentdatabase.ai/rss.xml"}

  # A page with no feed, and a folder of your own notes:
  # - {name: programme, kind: web, url: "https://conference.example/programme", selector: "li.talk"}
  # - {name: notes, kind: file, url: /srv/threat-notes}
