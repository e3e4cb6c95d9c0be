format: 1
corpora:
  main:
    files: [../pairs.tsv]
    sha256: dd83144041372b7f1fb78312d0a8af3de1e5c0ad95783a8f6bcb6742eed6f566
    source: eng_Latn
    target: mar_Deva
    role: pairs
    test: []
    limits: {}
dictionaries: {}
monolingual: {}
needs: []
one_way: true
seed: 1
serve: best
stages:
- name: main
  from: compact
  data:
  - corpus: pairs
    through: []
    weight: 1.0
    copies: 1
    if_tiny: false
  needs: []
  temperature: 1.0
  fallback: false
  share: 1.0
  steps: [10, 20, 30, 40, 50, 60, 70, 80, 90, 100, 110, 120, 130, 140, 150, 160, 170,
    180, 190, 200, 210, 220, 230, 240, 250, 260, 270, 280, 291, 300, 310, 320, 330,
    340, 350, 360, 370, 380, 390, 400, 410, 420, 430, 440, 450, 460, 470, 480, 490,
    500]
  vocabulary: 400
  tokenizer: unigram
  shape: {width: 32, feed_forward: 64, heads: 2, encoder_layers: 1, decoder_layers: 1}
  like: {}
  training: {optimiser: muon, learning_rate: 0.015, schedule: flat, warm_up: 25, weight_decay: 0.1,
    batch_tokens: 256, batches: 2, dropout: 0.05, label_smoothing: 0.1, sampling: 0.0,
    guidance: 0.5, patience: 2, dev_sentences: 600, gradient_checkpointing: false,
    precision: bfloat16}
