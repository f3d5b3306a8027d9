# The fewest permissions: one namespace here, and the Role of deploy/hosted in each hosted cluster.
discover: [secrets]
watchNamespace: clusters
