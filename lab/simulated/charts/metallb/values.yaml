controller: {tolerations: []}
speaker: {tolerations: [], ignoreExcludeLB: false}
frrk8s: {enabled: true}
