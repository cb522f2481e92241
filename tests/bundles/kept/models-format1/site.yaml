name: flat
edges:
  - [kitchen, hall]
  - [hall, study]
