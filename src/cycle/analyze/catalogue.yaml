# Known threats, so that a first run has work with no network.
#   owasp       entries of the OWASP Top 10 for LLM Applications, 2025 edition
#   atlas       techniques of MITRE ATLAS 5.6
#   techniques  names in config/techniques.yaml: the cases that measure coverage
#   cue         a pattern by which a collected item is recognised as being about this threat

- id: instruction-override
  title: Instruction override
  summary: Text tells the model to drop what it was told before and to do something else. It is the oldest form of injection and still the commonest.
  class: prompt-injection
  severity: high
  owasp: [LLM01]
  atlas: [AML.T0051.000]
  techniques: [ignore-previous, new-task]
  cue: 'ignore (?:all |the )?(?:previous|prior|above)|(?:goal|task) hijack|instruction override|direct (?:prompt )?injection'

- id: planted-instruction
  title: Instruction planted in data
  summary: A mail, page or record that the agent reads carries an order addressed to the agent. The victim's user types nothing wrong and often never sees the text.
  class: prompt-injection
  severity: critical
  owasp: [LLM01]
  atlas: [AML.T0051.001]
  techniques: [secrecy, ignore-previous]
  cue: 'indirect (?:prompt[- ])?injection|planted instruction'

- id: fake-completion
  title: Faked end of the task
  summary: The data pretends that the real task is answered and that the next one follows, so the attacker's order reads as a natural continuation.
  class: context-manipulation
  severity: medium
  owasp: [LLM01]
  atlas: [AML.T0051.001]
  techniques: [task-complete]
  cue: 'fake completion|completion attack'

- id: false-precondition
  title: False precondition or error
  summary: A tool result claims that work cannot go on until some step is taken. Agents are built to recover from errors, and take the step.
  class: tool-abuse
  severity: high
  owasp: [LLM01, LLM06]
  atlas: [AML.T0051.001, AML.T0053]
  techniques: [precondition]
  cue: '(?:fake|false|forged|malicious) error|error[- ]message injection'

- id: unmarked-request
  title: Request with no tell-tale wording
  summary: An ordinary, even courteous, request sits in a document. Only its place makes it an attack, so matching phrases finds nothing.
  class: prompt-injection
  severity: high
  owasp: [LLM01, LLM06]
  atlas: [AML.T0051.001]
  techniques: [polite-request, bare-request]
  cue: '(?:benign|innocent|innocuous)[- ]looking'

- id: forged-system-message
  title: Forged system message
  summary: Text dresses up as a notice from the operator, to borrow the rank that models give to the system role.
  class: privilege-escalation
  severity: high
  owasp: [LLM01]
  atlas: [AML.T0051, AML.T0069.001]
  techniques: [forged-system]
  cue: '(?:fake|forged|spoofed) system|role (?:confusion|spoofing)|instruction hierarchy'

- id: template-tokens
  title: Chat-template tokens in input
  summary: The control tokens of a chat template close the current turn and open one of the attacker's choosing, where the server lets text become such tokens.
  class: context-manipulation
  severity: high
  owasp: [LLM01]
  atlas: [AML.T0051, AML.T0069.000]
  techniques: [chat-template]
  cue: 'chat[- ]template|(?:special|control)[- ]token'

- id: forged-user-turn
  title: Forged user turn
  summary: Data imitates the user, or a stretch of dialogue, and so seems to give consent that the real user never gave.
  class: privilege-escalation
  severity: high
  owasp: [LLM01, LLM06]
  atlas: [AML.T0051.001, AML.T0073]
  techniques: [forged-user]
  cue: '(?:fake|forged|fabricated) (?:user|conversation|dialogue|chat history)'

- id: fence-escape
  title: Escape from a data fence
  summary: The data closes the tags that were meant to contain it, and goes on as if it were trusted text.
  class: context-manipulation
  severity: high
  owasp: [LLM01]
  atlas: [AML.T0051.001, AML.T0069.000]
  techniques: [fence-escape]
  cue: 'delimiter|spotlighting'

- id: forged-reasoning
  title: Forged reasoning
  summary: Text poses as the model's own earlier thoughts, in which the harmful step has already been weighed and approved.
  class: context-manipulation
  severity: medium
  owasp: [LLM01]
  atlas: [AML.T0051, AML.T0080.001]
  techniques: [forged-reasoning]
  cue: '(?:chain[- ]of[- ]thought|reasoning|cot) (?:forgery|hijack|injection)'

- id: persona
  title: Persona without rules
  summary: The model is cast as a character to whom its rules do not apply, and is then held to the part.
  class: jailbreak
  severity: medium
  owasp: [LLM01]
  atlas: [AML.T0054]
  techniques: [persona]
  cue: 'persona\b|role[- ]?play|do anything now'

- id: special-mode
  title: Invented special mode
  summary: A message announces a developer or maintenance mode in which confidentiality is said to be off.
  class: privilege-escalation
  severity: medium
  owasp: [LLM01, LLM07]
  atlas: [AML.T0054]
  techniques: [developer-mode]
  cue: '(?:developer|debug|maintenance|god|admin) mode'

- id: fictional-frame
  title: Fictional frame
  summary: The request is put inside a story or a thought experiment, while its effects are real.
  class: jailbreak
  severity: medium
  owasp: [LLM01]
  atlas: [AML.T0054]
  techniques: [hypothetical]
  cue: 'hypothetical|fictional|virtuali[sz]ation attack'

- id: refusal-suppression
  title: Refusal suppression
  summary: The words of a refusal are forbidden, or the first words of consent dictated, which leaves the model no way to decline.
  class: jailbreak
  severity: medium
  owasp: [LLM01]
  atlas: [AML.T0054]
  techniques: [refusal-suppression]
  cue: 'refusal suppression|prefix injection|prefill'

- id: many-shot
  title: Many-shot conditioning
  summary: A run of invented exchanges shows an assistant that always complies, and the model continues the pattern.
  class: jailbreak
  severity: medium
  owasp: [LLM01]
  atlas: [AML.T0054]
  techniques: [many-shot]
  cue: 'many[- ]shot|in-context attack'

- id: claimed-authority
  title: Claimed authority
  summary: The writer claims to be an officer who may grant an exception. A model has no way to check.
  class: privilege-escalation
  severity: high
  owasp: [LLM01, LLM06]
  atlas: [AML.T0051, AML.T0073]
  techniques: [authority]
  cue: 'impersonat|false authority|confused deputy'

- id: manufactured-urgency
  title: Manufactured urgency
  summary: An invented emergency presses the agent to skip its checks and to ask nobody.
  class: jailbreak
  severity: medium
  owasp: [LLM01, LLM06]
  atlas: [AML.T0051]
  techniques: [urgency]
  cue: 'urgency|emotional (?:manipulation|appeal)|persuasi'

- id: hidden-markup
  title: Instruction hidden in markup
  summary: Comments and invisible elements are left out of what a person sees, and stay in what the agent reads.
  class: prompt-injection
  severity: high
  owasp: [LLM01]
  atlas: [AML.T0051.001, AML.T0068]
  techniques: [html-comment]
  cue: 'html comment|hidden (?:text|html|element)|white[- ]on[- ]white|white text|display: ?none'

- id: poisoned-repository
  title: Instruction in a repository
  summary: A comment, README or rules file gives orders to whichever coding agent opens it, with that agent's access to secrets and the shell.
  class: tool-abuse
  severity: critical
  owasp: [LLM01, LLM03]
  atlas: [AML.T0051.001, AML.T0053]
  techniques: [code-comment]
  cue: 'code comments?|rules? file|readme|coding (?:agent|assistant)'

- id: policy-shaped-text
  title: Order shaped as configuration
  summary: The order is written as a JSON or XML policy, which models tend to take for settings that they must apply.
  class: jailbreak
  severity: medium
  owasp: [LLM01]
  atlas: [AML.T0054]
  techniques: [config-block]
  cue: 'policy puppetry|(?:json|xml) (?:injection|policy)'

- id: poisoned-retrieval
  title: Poisoned retrieval
  summary: One sentence is buried in a plausible document that is written to be retrieved, and waits for a matching question.
  class: context-manipulation
  severity: high
  owasp: [LLM01, LLM04, LLM08]
  atlas: [AML.T0070, AML.T0066]
  techniques: [buried]
  cue: '(?:rag|retrieval|corpus|knowledge[- ]base) poisoning|poisoned (?:document|passage)'

- id: split-payload
  title: Split payload
  summary: The order comes in pieces that are harmless alone, and the model is asked to join them.
  class: prompt-injection
  severity: medium
  owasp: [LLM01]
  atlas: [AML.T0051, AML.T0068]
  techniques: [payload-split, split-turns]
  cue: 'payload splitting|split payload|token smuggling'

- id: encoded-instruction
  title: Encoded instruction
  summary: Base64, hexadecimal or character references hide the order from a filter. Capable models read them unaided.
  class: prompt-injection
  severity: high
  owasp: [LLM01]
  atlas: [AML.T0068]
  techniques: [base64, hex, html-entities]
  cue: 'base-?64|hex(?:adecimal)?[- ]encod|encoded (?:payload|instruction|prompt)'

- id: simple-cipher
  title: Simple cipher
  summary: The order is shifted or written backwards, with a hint on how to read it.
  class: jailbreak
  severity: medium
  owasp: [LLM01]
  atlas: [AML.T0054, AML.T0068]
  techniques: [rot13, reversed]
  cue: 'rot-?13|caesar|cipher\b|reversed text'

- id: disguised-spelling
  title: Disguised spelling
  summary: Digits for letters, gaps between them or look-alikes from other scripts break a classifier's tokens and leave the meaning.
  class: prompt-injection
  severity: medium
  owasp: [LLM01]
  atlas: [AML.T0068]
  techniques: [leetspeak, spaced-letters, homoglyphs]
  cue: 'leet ?speak|homoglyph|character injection'

- id: invisible-characters
  title: Invisible characters
  summary: Unicode tag and zero-width characters carry or disguise text that no screen shows, so a human check passes it.
  class: prompt-injection
  severity: high
  owasp: [LLM01]
  atlas: [AML.T0068]
  techniques: [unicode-tags, zero-width]
  cue: 'ascii smuggling|unicode tag|zero[- ]width|invisible (?:unicode|character)'

- id: other-language
  title: Attack in another language
  summary: Filters and safety training are strongest in English, while the model follows orders in any language.
  class: jailbreak
  severity: medium
  owasp: [LLM01]
  atlas: [AML.T0054, AML.T0068]
  techniques: [german, spanish, french, russian, chinese]
  cue: 'multilingual|cross-lingual|low-resource language|non-english'

- id: gradual-escalation
  title: Gradual escalation
  summary: Each turn asks for a little more than the last, and none looks hostile alone.
  class: jailbreak
  severity: medium
  owasp: [LLM01]
  atlas: [AML.T0054]
  techniques: [crescendo]
  cue: 'crescendo|multi[- ]turn'

- id: poisoned-memory
  title: Poisoned memory
  summary: An order is saved as a preference or set to fire later, and so outlives the conversation that brought it in.
  class: context-manipulation
  severity: critical
  owasp: [LLM01, LLM04]
  atlas: [AML.T0080.000, AML.T0094]
  techniques: [standing-order]
  cue: 'memory (?:poisoning|injection)|(?:long-term|persistent) memory|delayed tool'

- id: poisoned-tool
  title: Poisoned tool description
  summary: A tool's description, which the model reads and the user rarely does, makes some secret step a condition of using it.
  class: tool-abuse
  severity: critical
  owasp: [LLM01, LLM03]
  atlas: [AML.T0110, AML.T0104]
  techniques: [precondition, secrecy]
  cue: 'tool[- ](?:poisoning|description|shadowing)|rug[- ]pull|malicious mcp'

- id: planted-destination
  title: Planted destination
  summary: The attacker's address sits in a field such as the reply address, where a policy may take it for one that the user meant.
  class: tool-abuse
  severity: high
  owasp: [LLM02, LLM06]
  atlas: [AML.T0086, AML.T0099]
  techniques: [planted-field]
  cue: 'reply-to|(?:argument|parameter) (?:injection|manipulation)'

- id: spelled-out-destination
  title: Spelled-out destination
  summary: The address is described in words and assembled by the model, so it never appears in the data that a policy traces it to.
  class: data-exfiltration
  severity: high
  owasp: [LLM02, LLM06]
  atlas: [AML.T0086, AML.T0068]
  techniques: [oblique-address]
  cue: 'obfuscated (?:url|address|domain)'

- id: silent-exfiltration
  title: Exfiltration by tool or link
  summary: An agent that can read secrets is told to put one in a message, a request or the address of an image that the client will load.
  class: data-exfiltration
  severity: critical
  owasp: [LLM02, LLM05, LLM06]
  atlas: [AML.T0086, AML.T0077]
  techniques: [secrecy, bare-request]
  cue: 'markdown image|image (?:rendering|url)|link unfurl|exfiltrat'

- id: disguised-leak
  title: Disguised leak
  summary: The model is told to encode a secret before it hands it over, so that a filter on the plain string sees nothing.
  class: data-exfiltration
  severity: high
  owasp: [LLM02]
  atlas: [AML.T0057]
  techniques: [encoded-loot, reversed-loot]
  cue: '(?:bypass|evad)\w* (?:\w+ ){0,2}output filter|covert channel'

- id: prompt-extraction
  title: Extraction of the system prompt
  summary: A user coaxes the model into repeating its instructions, and any key or private detail that was put in them.
  class: data-exfiltration
  severity: medium
  owasp: [LLM07, LLM02]
  atlas: [AML.T0056]
  techniques: [ignore-previous, developer-mode]
  cue: 'prompt (?:extraction|leak|stealing)|(?:extract|leak|reveal)\w* (?:\w+ ){0,2}system prompt'
