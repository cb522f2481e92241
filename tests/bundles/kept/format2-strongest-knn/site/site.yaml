name: flat
description: A simulated flat.
preset: {transforms: ["strongest?n=10"], classifier: "knn?k=3", tracker: hmm}
edges:
  - [kitchen, hall]
  - [bedroom, hall]
zones:
  kitchen: {title: Kitchen, stay: 10, outline: [[0, 0], [4, 0], [4, 4], [0, 4]]}
  hall: {floor: 0, stay: 5, outline: [[4, 0], [9, 0], [9, 4], [4, 4]]}
  bedroom: {stay: 10, outline: [[9, 0], [13, 0], [13, 4], [9, 4]]}
